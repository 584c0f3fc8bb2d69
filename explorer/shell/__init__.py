"""The main window and what surrounds its panels: menus, banners, the status bar and the tour."""
