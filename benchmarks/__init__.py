"""Timings beside the fastest peers, in one run, at equal accuracy, with set-up included."""
