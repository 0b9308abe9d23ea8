# The second stage of the shipped `rgbd`, on one CPU core: holes that are objects, at the size at which it works.
# The shipped weights had --set data.real_frames=FOLDER, with the frames that the model card credits.
extends: rgbd
network: {standing: true}
start: runs/rgbd_gpu/weights.safetensors
seed: 4
steps: 12000
batch: 4
crop: [288, 384]
learning_rate: 0.001
decay_share: 0.8
precision: float32
checkpoint_every: 1000
validation_frames: 4
data: {scenes: 8000, outdoor_share: 0.05, reuse: 12}
loss: {too_far_weight: 0.05}
augmentation: {lost_surfaces_chance: 0.9, camera_faults_chance: 0.5, holes_chance: 0.15, no_colour_chance: 0.04}
