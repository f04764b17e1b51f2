"""What Graphiti and FalkorDB do as they come, beside what Whilom does instead.

After an upgrade, a failing `test_stock_...` means that its workaround may go.
"""
