"""Log likelihoods in three shapes. Scoring, explaining, plotting and exporting all read these."""
