"""Which links matter, and what do failures do?"""
