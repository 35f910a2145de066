"""Linear models on words, a number picker and a CRF: quick, and the safety net."""
