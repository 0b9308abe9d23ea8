# The second stage of the shipped `rgbd_holes`, on one CPU core. It adds the output for false matches.
# The shipped weights had --set data.real_frames=FOLDER, with the frames that the model card credits.
extends: rgbd_holes
network: {false_matches: true}
start: runs/rgbd_holes/weights.safetensors
seed: 1
steps: 6000
batch: 8
learning_rate: 0.0006
cuda_graph: false
compile: true
checkpoint_every: 1000
data: {reuse: 24}
