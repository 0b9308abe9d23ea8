# Conventional training on KITTI, with the sparse scan as its own target.
extends: table2_test4
data: {target: input}
