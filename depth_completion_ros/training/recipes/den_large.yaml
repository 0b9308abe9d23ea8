# The shipped `den` model's last stage: larger crops and more holes, as real frames have them.
extends: den
start: runs/den/weights.safetensors
seed: 1
steps: 1200
batch: 3
crop: [128, 160]
learning_rate: 0.001
warm_up_steps: 30
decay_share: 0.9
precision: float32
checkpoint_every: 200
data: {scenes: 600, reuse: 6}
augmentation: {camera_faults_chance: 0.6, holes_chance: 0.7}
