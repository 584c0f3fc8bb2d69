"""One pair, and a way to save rows as a spreadsheet."""

import openpyxl

from headscope.explorer.document.state import Pair

A = "Ann met Bob, and Bob waved at"
B = "Ann met Bob, and Tom waved at"
ANN = 5506
BOB = 5811  # in GPT-2
ROW = {"text": A, "other": B, "target": " Ann", "against": " Bob"}
EXPECTED = Pair(*ROW.values())


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path
