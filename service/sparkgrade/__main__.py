from sparkgrade.cli import main

main(prog_name="sparkgrade")
