// Built twice, so that different code comes to lie at one address.
double apply(double x) { return RESULT; }
