from hemory import find_passages, parse

FILLER = [f"Nothing of interest {n}" for n in range(40)]


def found(vault, query, **options):
    return parse.find_passages(find_passages(vault, query, **options))


def said(vault, query, **options):
    return [line.text for each in found(vault, query, **options).passages for line in each.lines]


def ids(vault, query, **options):
    return [each.id for each in found(vault, query, **options).passages]
