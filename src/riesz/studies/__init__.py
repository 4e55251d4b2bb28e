"""Fair comparisons: baselines, references, studies over paired seeds, and sweeps."""
