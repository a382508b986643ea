"""Certificates for the tests of TLS."""

import subprocess


def certify(folder, name, subject_name):
    """A self-signed certificate and its key."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={subject_name}"]
    subprocess.run(
        [*request, *names, "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    return certificate, key
