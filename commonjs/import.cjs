module.exports = (path) => import(`../dist/${path}`);
