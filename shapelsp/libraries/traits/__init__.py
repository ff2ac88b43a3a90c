"""The device, the layout in memory and the order of merged axes, and how each operation passes them on."""
