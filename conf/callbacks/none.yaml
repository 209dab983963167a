# No maps, grades or gradient norms.
{}
