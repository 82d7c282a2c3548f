"""toolrun's own folders in the user's home."""


def config_folder() -> str:
    from platformdirs import user_config_dir

    return user_config_dir("toolrun")


def data_folder() -> str:
    from platformdirs import user_data_dir

    return user_data_dir("toolrun")


def cache_folder() -> str:
    from platformdirs import user_cache_dir

    return user_cache_dir("toolrun")
