"""Forward, backward and Viterbi recursions. They know transitions and log-densities, no more."""
