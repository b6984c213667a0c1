from volsel.cli.main import app

if __name__ == "__main__":
    app(prog_name="volsel")
