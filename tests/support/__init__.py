"""What the tests share: a scripted model server, the real CLI in a scratch folder, and a terminal."""
