"""The scikit-learn faces of the model. Only this folder imports scikit-learn."""
