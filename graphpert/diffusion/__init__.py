"""Which cluster is this node in?"""
