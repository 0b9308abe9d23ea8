# Auxiliary learning on SYNTHIA, to be evaluated on KITTI zero-shot.
extends: siunet_paper
