"""Bundle the data files of `kernels`, which transformers imports and which fails without them."""

from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files("kernels")
