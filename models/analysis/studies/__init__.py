"""Does a finding hold beyond one text, and beyond one model?"""
