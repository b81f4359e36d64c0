"""scikit-learn's trees, fitted or printed."""
