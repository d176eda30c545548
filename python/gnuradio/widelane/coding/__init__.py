"""The blocks for convolutional codes and scramblers."""
