# Transfer learning on KITTI, with the sparse scan as its own target.
extends: table2_test5
data: {target: input}
