"""`oculo reproduce saccades`: the experiment of Chao, Lee and Lee (2010), on a simulated head."""
