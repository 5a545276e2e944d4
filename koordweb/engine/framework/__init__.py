"""What plugins share: one pod's `CycleState`, and the outcomes that they give."""
