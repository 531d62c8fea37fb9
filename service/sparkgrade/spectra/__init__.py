"""Instruments, data sets and the preprocessing that training and serving share."""
