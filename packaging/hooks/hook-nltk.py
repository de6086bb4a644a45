"""Replace the standard hook, which bundles any corpora downloaded on the build machine."""

from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files("nltk", includes=["VERSION"])
