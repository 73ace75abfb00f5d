function [w, loss] = descent(X, y, w, rate)
% One step of gradient descent for a logistic regression, with a sample in each row of X.
arguments
    X (:,:) double
    y (:,1) double
    w (:,1) double
    rate (1,1) double
end
p = 1 ./ (1 + exp(-(X * w)));
loss = mean((p - y) .^ 2);
w = w - rate * (X' * (p - y));
end
