"""The record of what actions did to files, and Undo. docs/undo.md describes it and its format.

A `Recorder` writes one `StepLog` for each action. `revert` flips its rows, in either direction.
`service.Changes` is what the app uses.
"""
