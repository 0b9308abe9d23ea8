# DEN on ScanNet. Its slides give no schedule, so this one is ours. Add: --set data.path=FOLDER
format_version: 1
network: {kind: den, discriminated: [0, 1, 2, 3, 4]}
epochs: 20
batch: 4
crop: [240, 320]
optimiser: adam
learning_rate: 0.0005
checkpoint_every: 5000
data: {kind: scannet, workers: 4}
