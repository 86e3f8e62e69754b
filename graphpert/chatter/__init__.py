"""Is a small group behaving differently?"""
