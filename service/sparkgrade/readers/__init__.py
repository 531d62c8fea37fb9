"""From the files that spectrometer software saves to spectra and data sets."""
