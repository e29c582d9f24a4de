"""The tools as a model meets them: schemas, descriptions, dispatch and approval."""
