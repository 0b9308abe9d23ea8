# DEN without its depth coefficients: the same layers regress the depth.
extends: den_paper
network: {regression: true}
