"""The local machine and SSH, behind one Protocol."""
