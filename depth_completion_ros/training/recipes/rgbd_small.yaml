# The last stage of the shipped `rgbd`, at the size at which it works: half of 640x480.
extends: rgbd_panels
start: runs/rgbd_panels/weights.safetensors
seed: 6
steps: 16000
crop: [256, 320]
learning_rate: 0.0008
augmentation: {panels_chance: 0.3, holes_chance: 0.25}
