"""Replaces PyInstaller's hook, which imports every part of pyqtgraph, OpenGL and examples included."""

from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files("pyqtgraph", includes=["colors/maps/*", "icons/*.*"])
