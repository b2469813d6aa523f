"""Geodesics of warped metrics, from scales and fibre distances alone.

`geometry` and `polar` reduce a problem to a `profile`: `half_plane` in closed form, or
`engine` for any `warping`. The engine calls `kernels`, which are built up as follows.

- `tables`: the warping as polynomials. `flow`: the initial value problem.
- `route` and `integrals`: one route of the scale, and quadrature along it.
- `newton`, `step` and `momenta`: the shortest path along that route, in a `solver`.
- `depths`: from a route to the nearest geodesic.
- `bounds` and `search`: the proof that no other route is shorter.
- `itinerary`: points and transport between two given ends.

For derivatives, `variations` follows a geodesic with its variational equations, and
`pullbacks` joins those to the fibres' own. `polar` uses the Jacobi fields of `jacobi`.
"""
