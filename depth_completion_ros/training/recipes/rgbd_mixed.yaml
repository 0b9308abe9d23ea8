# The last stage of the shipped `rgbd`: more holes that hide nothing, so that no false object stands in them.
# The shipped weights are the mean of those before and after it.
extends: rgbd_panels
start: runs/rgbd_panels/weights.safetensors
seed: 7
steps: 13000
learning_rate: 0.0005
precision: bfloat16
augmentation: {lost_surfaces_chance: 0.75, holes_chance: 0.5}
