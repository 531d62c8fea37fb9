# HARDWARE in .env picks one of these for the service and for training.
services:
  cpu: {}
  cuda:
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }
