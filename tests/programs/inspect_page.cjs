// inspect_page PAGE.html: opens a page in Chromium, and prints as JSON what a reader would meet.
'use strict';
const {launch} = require('../../tools/lib/chromium.cjs');

function inspect() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const isDrawn = (shape) => shape.getBBox().width > 0 && shape.getBBox().height > 0;
  const drawn = (figure) => [...figure.querySelectorAll('rect, circle, path:not(.grid)')].some(isDrawn);
  return {
    sections: all('h2').map((heading) => heading.textContent),
    plots: all('figure').filter(drawn).map((figure) => figure.firstChild.textContent),
    distributions: all('#kernels td.picture').filter(drawn).length,
    sources: all('details pre:not(.numbers)').map((source) => source.textContent),
    activeElements: all('script, img, iframe, link, object').length,
    deadLinks: all('a').filter((link) => !document.querySelector(link.hash)).length,
    scrollsSideways: document.documentElement.scrollWidth > innerWidth,
  };
}

(async () => {
  const browser = await launch();
  const page = await browser.newPage({viewport: {width: 1180, height: 900}, offline: true});
  const trouble = [];
  page.on('request', (request) => trouble.push(request.url()));
  page.on('console', (message) => trouble.push(message.text()));
  await page.setContent(require('fs').readFileSync(process.argv[2], 'utf8'));
  console.log(JSON.stringify({trouble, ...await page.evaluate(inspect)}));
  await browser.close();
})();
