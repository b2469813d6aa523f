"""Functions of one variable: tables, quadrature rules and derivatives."""
