"""Log likelihoods as lookup, linear, quadratic and text tables. Scoring, reasons and export read these."""
