"""spcrf beside its peers. Run ``python -m benchmarks DATA [NAME]...`` from the checkout."""
