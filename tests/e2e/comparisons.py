"""What tests read from the reports of `compare` and `check`."""


def findings(report):
    return " ".join(f"{row['Heading']}: {row['Text']}" for row in report.tables["findings"])


def changed_kernels(report):
    return {row["Kernel_Name"]: row["Verdict"] for row in report.tables["changes"] if row["Verdict"] != "same"}
