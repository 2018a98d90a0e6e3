@echo off
rem Many tests use this for any command that makes a file.
for %%f in (%*) do if not exist %%f type nul > %%f
