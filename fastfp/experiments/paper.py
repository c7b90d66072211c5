"""What the paper reports in its Table 2: accuracy in percent, and seconds."""

TABLE_2 = {
    "closed_form": {
        "adult": (25.31, 4.81),
        "arrhythmia": (43.65, 2.01),
        "phishing": (90.25, 0.83),
        "sonar": (52.45, 0.09),
        "heart": (80.90, 0.02),
    },
    "fixed_point": {
        "adult": (75.94, 10.08),
        "arrhythmia": (56.12, 0.14),
        "phishing": (91.50, 1.72),
        "sonar": (67.16, 0.05),
        "heart": (81.65, 0.07),
    },
    "cyclic": {
        "adult": (75.92, 16.58),
        "arrhythmia": (56.12, 0.14),
        "phishing": (90.79, 2.68),
        "sonar": (61.27, 0.07),
        "heart": (81.65, 0.09),
    },
}
