"""Finds a channel in the samples: where it lies, how wide it is, and its timing.

`scope` says which channels are wanted, and `survey` reads candidates from the spectrum. `prober`
tests one candidate on a short stretch of samples, with the help of `widths` and `acquire`.
`schedule` decides what to test next, and which channel to take.
"""
