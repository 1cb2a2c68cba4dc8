"""Figures of Kurmanji et al. 2024, by kind, table and deletion, in the order of study.METHODS."""

Figures = dict[tuple[str, str, str], str]

# Tables 1 to 3: per cent, of COUNT and for the MDN of SUM.
ERRORS: Figures = {
    ("mdn", "census", "full"): "16.3/16.5 22.4/23.0 16.9/17.6 20.2/19.5 153/142 17.4/17.8",
    ("mdn", "forest", "full"): "9.50/9.25 48.1/24.6 10.2/9.96 13.6/13.8 138/157 11.2/10.3",
    ("mdn", "census", "selective"): "15.4/14.1 17.7/16.2 16.0/14.7 15.3/14.2 167/157 15.7/14.5",
    ("mdn", "forest", "selective"): "8.59/10.7 14.6/15.5 9.68/11.5 10.9/12.7 162/147 9.97/11.3",
    ("autoregressive", "census", "full"): "16.9 16.2 10.2 10.4 97.6 11.7",
    ("autoregressive", "forest", "full"): "25.0 23.8 21.5 22.4 74.2 23.1",
    ("autoregressive", "census", "selective"): "14.3 13.8 9.48 9.19 107 10.9",
    ("autoregressive", "forest", "selective"): "21.7 20.8 18.3 19.4 76.8 19.9",
}

# Tables 1 and 2: of the remaining and of the deleted rows.
DENSITIES: Figures = {
    ("mdn", "census", "full"): "0.88/0.04 0.74/0.98 0.86/0.13 0.87/0.07 0.22/0 0.85/0.18",
    ("mdn", "forest", "full"): "1.36/0.01 1.24/0.49 1.36/0.01 1.36/0 1.01/0 1.36/0.03",
    ("mdn", "census", "selective"): "0.78/0.61 0.77/0.98 0.78/0.64 0.78/0.59 0.19/0 0.77/0.65",
    ("mdn", "forest", "selective"): "1.25/0.27 1.20/0.49 1.25/0.28 1.27/0.17 0.96/0 1.25/0.29",
}

# Table 4: macro-F1 in per cent, on the remaining and on the deleted rows.
SYNTHETIC_F1: Figures = {
    ("vae", "census", "full"): "61.1/62.8 61.3/69.3 60.1/68.8 60.4/69.1",
    ("vae", "forest", "full"): "41.5/16.4 46.9/32.3 48.4/28.9 50.0/31.2",
    ("vae", "census", "selective"): "61.3/69.8 60.8/70.1 61.3/70.2 61.4/69.8",
    ("vae", "forest", "selective"): "44.6/21.6 46.2/32.5 48.9/34.7 46.3/33.7",
}

# Table 5
DIVERGENCES: Figures = {
    ("mdn", "census", "full"): "0.0118 0.0156 0.0198 0.0062 0.3084 0.0278",
    ("mdn", "forest", "full"): "0.0086 0.0085 0.0470 0.0255 0.3346 0.0092",
    ("mdn", "census", "selective"): "0.0053 0.0096 0.0019 0.0019 0.1001 0.0015",
    ("mdn", "forest", "selective"): "0.0147 0.0697 0.0726 0.6407 0.6926 0.0639",
}

# Table 8
SPEED_UPS: Figures = {
    ("mdn", "census", "full"): "1 – 11.5 10.9 10.4 3.63",
    ("mdn", "forest", "full"): "1 – 17.1 10.3 10.2 5.79",
    ("mdn", "census", "selective"): "1 – 28.9 11.6 12.8 3.72",
    ("mdn", "forest", "selective"): "1 – 18.4 10.6 9.69 6.19",
    ("autoregressive", "census", "full"): "1 – 1.81 1.86 2.40 1.56",
    ("autoregressive", "forest", "full"): "1 – 2.00 2.09 5.86 1.58",
    ("autoregressive", "census", "selective"): "1 – 2.66 2.50 5.71 2.15",
    ("autoregressive", "forest", "selective"): "1 – 1.94 2.21 5.22 1.47",
    ("vae", "census", "full"): "1 – 16.3 16.3",
    ("vae", "forest", "full"): "1 – 11.9 16.0",
    ("vae", "census", "selective"): "1 – 19.4 19.4",
    ("vae", "forest", "selective"): "1 – 12.6 15.1",
}

# Table 6: after training, after the delete, and after the rows are inserted again.
REINSERTION = {
    "mdn": ("15.1/15.6, JS 0.0136", "17.1/16.0, JS 0.0129", "17.1/17.8, JS 0.0044"),
    "autoregressive": ("20.9, JS 0.0934", "10.2, JS 0.1003", "19.5, JS 0.1056"),
}

# Tables 9 to 11, on Census sorted by the column of the delete.
SISA = {
    ("mdn", "full"): "13.8/16.0, 10×",
    ("autoregressive", "full"): "48.4, 8×",
    ("autoregressive", "selective"): "45.5, 8×",
    ("vae", "full"): "54.1/18.8, 7 to 8×",
    ("vae", "selective"): "55.5/19.8, 7 to 8×",
}

# Tables 7 and 13, and last for SISA Tables 12 and 13: accuracy on test, remaining and deleted rows,
# and then the two attacks, in per cent.
CLASSIFIER = {
    "class": "79.8/93.1/0 83.7/88.7/64.7 79.0/92.3/0 76.7/89.5/0 52.4/60.8/0 78.7/92.2/0"
             " 77.8/90.3/0",
    "selective": "84.9/86.2/80.7 83.5/85.9/81.9 84.3/85.2/80.6 79.5/80.8/76.7 1.56/1.49/0.99"
                 " 83.5/85.2/80.6 80.1/80.1/80.7",
    "random": "82.5/90.3/72.2/49.3/54.5 82.1/91.2/89.4/57.5/60.6 83.8/85.7/76.4/51.3/52.2"
              " 72.7/72.8/63.5/50.0/48.6 8.32/8.68/7.39/52.5/66.6 84.3/84.4/76.3/47.1/49.1"
              " 83.0/82.7/75.4/49.6/57.7",
}
