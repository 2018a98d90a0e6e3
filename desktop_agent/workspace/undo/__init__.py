"""The record of what actions did to files, and Undo. docs/internals/undo.md describes it.

A `Recorder` writes one `StepLog` for each action. `revert` flips its rows, in either direction.
`service.Changes` is what the app uses.
"""
