"""What a depth camera's earlier frames say of this frame's holes.

They veto a fill that lies behind something that they measured. They confirm a fill only where the measurement comes
and goes, and the picture stays the same: a hole that opens where a surface was steadily seen may be something that
has come too near to measure.
"""
