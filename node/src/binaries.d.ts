// The native modules have no types of their own. addon.js gives them theirs.

declare module '*.node';
declare module 'tslock-*';
